# The shipped `accurate` bundle: edge-train clips.csv --from default --recipe engines/accurate.yaml
version: 1
data:
  weights: {scfd: 4, vioperu: 2.5, ut: 1, ordinary: 1.5, solo: 0.7}
  max_clips_per_group: 30
  person_boxes: person-boxes.jsonl
motion:
  flow: liteflownet
flow:
  steps: 3600
polish:
  steps: 280
  learning_rate: 3.0e-4
  seed: 8
  teacher_gain: 0.5
  weights: {ut: 2}
mirrored: true
settings:
  verifier: large
  savings: {spatial_every: 1, calm_every: 1, int8: false}
fit: [cutoff, fusion, cache, sigmoid, alarm, verification]
alarm_recall: 0.65
