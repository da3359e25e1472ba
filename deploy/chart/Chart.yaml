apiVersion: v2
name: casement
description: Turns Windows hosts into Kubernetes nodes over SSH, as durable Temporal workflows
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: '>=1.27.0-0'
