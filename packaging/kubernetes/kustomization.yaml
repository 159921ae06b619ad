apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: reprove
resources:
  - namespace.yaml
  - accounts.yaml
  - runtime-class.yaml
