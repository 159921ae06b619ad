apiVersion: v1
kind: Namespace
metadata:
  name: reprove
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Room for 32 runs and a pool of 64, at the default policy's limits.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: sandboxes
spec:
  hard:
    pods: "96"
    requests.cpu: "48"
    requests.memory: 384Gi
---
# A second line of defence. reprove never takes it as proof.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
