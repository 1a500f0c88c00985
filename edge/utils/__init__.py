"""General helpers with no knowledge of video, models or events."""
