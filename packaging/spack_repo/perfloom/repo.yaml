repo:
  namespace: perfloom
  api: v2.0
