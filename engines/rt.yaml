# The shipped `rt` bundle. docs/training.md lists every key and its default.
version: 1
data:
  weights: {scfd: 4, vioperu: 2.5, ut: 1, ordinary: 1.5, solo: 0.7}
  max_clips_per_group: 30
  person_boxes: person-boxes.jsonl
polish:
  steps: 800
  weights: {ut: 3}
alarm_recall: 0.7
