# Every key is optional, and an omitted key keeps the model's value. See docs/configuration.md.
version: 1
model: rt                 # or the directory of a bundle from edge-train, relative to this file
backend: auto             # auto, tensorrt, openvino or onnxruntime

events:
  start_s: 1.0            # for a busy scene: the score must stay above the threshold for 1 s
  end_s: 5                # a pause of less than 5 s does not end the event

degrees:
  run: 3                  # treat running as more suspicious; degrees range from 0 to 10
