apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: reprove-no-network
handler: reprove-no-network
scheduling:
  # Label a node once it has the files in node/.
  nodeSelector:
    reprove.no-network: "true"
