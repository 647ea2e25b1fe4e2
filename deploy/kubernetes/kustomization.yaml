apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - service.yaml
  - autoscaler.yaml
  - disruption-budget.yaml

labels:
  - pairs:
      app.kubernetes.io/name: pcaserve
    includeSelectors: true

# Point this at your build: kustomize edit set image pcaserve=REGISTRY/pcaserve:TAG
images:
  - name: pcaserve
    newName: registry.example/pcaserve
    newTag: 0.1.0

# A generated name holds a hash of the content, so a change here or in secrets.env rolls the pods.
configMapGenerator:
  - name: pcaserve
    literals:
      # Time for the cluster's proxies to stop sending to a pod that is going.
      - PCASERVE_DRAIN_DELAY_SECONDS=10
      - PCASERVE_DRAIN_SECONDS=25
      - PCASERVE_CACHE_BYTES=512MiB

secretGenerator:
  - name: pcaserve
    envs:
      - secrets.env
