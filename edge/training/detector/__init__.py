"""The YOLO action detector: network, loss, training stages and export."""
