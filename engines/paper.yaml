# The shipped `paper` bundle: one silhouette per input, every frame analysed, and the paper's fusion and decision.
# Its data and its spatial detector are those of rt.yaml.
version: 1
data:
  weights: {scfd: 4, vioperu: 2.5, ut: 1, ordinary: 1.5, solo: 0.7}
  max_clips_per_group: 30
  person_boxes: person-boxes.jsonl
motion: {encoding: silhouette, steps: 1}
temporal: {backbone: mobilenetv4_conv_small.e2400_r224_in1k, steps: 1200}
refinement: {steps: 0}
settings:
  rate_hz: 0
  fusion: {spatial_weight: 1, unmatched_weight: 0}
  decision: {degree: highest, lone_weight: 1, cache_size: 16, pooling: median, wait_until_full: true, slope: 1, offset: 0}
  savings: {spatial_every: 1, calm_every: 1, rest_when_still: false, sparse_flow: false, int8: false}
fit: [cutoff]
