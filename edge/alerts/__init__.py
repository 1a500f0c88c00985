"""Alerts, their publishers (MQTT and webhooks), and at-least-once delivery."""
