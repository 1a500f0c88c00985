"""The real GStreamer, with software elements in place of NVIDIA's."""

import os
import sys

from tests.support.processes import require_program

WRAPPER_SCRIPT = """#!{python}
import os, sys
pipeline = " ".join(sys.argv[1:])
with open({log_path!r}, "a") as log:
    print(pipeline, file=log)
print("GST_ARGUS: Running with following settings", flush=True)
decoder = "avdec_h265" if "h265parse" in pipeline else "avdec_h264"
for nvidia_element, software_element in [
    ("nvarguscamerasrc sensor-id=0", "videotestsrc is-live=true"),
    ("(memory:NVMM)", ""),
    ("nvv4l2decoder", os.environ.get("DECODER", decoder + " max-threads=1")),
    ("nvvidconv", "videoconvert"),
]:
    pipeline = pipeline.replace(nvidia_element, software_element)
os.execv({real_path!r}, ["gst-launch-1.0", *pipeline.split()])
"""


def install_gstreamer_wrapper(monkeypatch, directory):
    """Put a wrapper of gst-launch-1.0 on the PATH, and return the file in which it logs each requested pipeline."""
    log_path = directory / "pipelines"
    wrapper = directory / "gst-launch-1.0"
    real_path = require_program(wrapper.name)
    wrapper.write_text(WRAPPER_SCRIPT.format(python=sys.executable, log_path=str(log_path), real_path=real_path))
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{directory}:{os.environ['PATH']}")
    return log_path
