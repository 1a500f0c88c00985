"""The two output layouts of a YOLO detector."""

END_TO_END_COLUMN_COUNT = 6
"""An Ultralytics end-to-end export has one row per box: x1, y1, x2, y2, score, class.

Other exports have one column per anchor: centre x, centre y, width, height, then one score per class.
"""
