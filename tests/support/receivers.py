"""Alert receivers on the loopback interface: an MQTT broker, an MQTT subscriber and a webhook endpoint."""

import base64
import getpass
import json
import subprocess
import threading
from contextlib import contextmanager

from paho.mqtt import client as paho
from standardwebhooks import Webhook

from tests.support.processes import require_program, start_process, wait_until
from tests.support.servers import QuietHandler, create_certificate, is_listening, serve_http

WEBHOOK_SECRET = "whsec_" + base64.b64encode(b"a key for the tests, 32 bytes..").decode()


@contextmanager
def start_mosquitto(directory, port, password=None, tls=False):
    """Run Mosquitto without persistence. `password` is that of the user `edge`; `tls` uses `directory`/cert.pem."""
    lines = [f"listener {port} 127.0.0.1", f"user {getpass.getuser()}", f"allow_anonymous {str(not password).lower()}"]
    if password:
        password_file = directory / "passwords"
        subprocess.run([require_program("mosquitto_passwd"), "-c", "-b", password_file, "edge", password], check=True)
        lines.append(f"password_file {password_file}")
    if tls:
        lines += [f"certfile {create_certificate(directory)}", f"keyfile {directory / 'key.pem'}"]
    (directory / "mosquitto.conf").write_text("\n".join([*lines, f"log_dest file {directory / 'mosquitto.log'}\n"]))
    with start_process(require_program("mosquitto"), "-c", directory / "mosquitto.conf"):
        wait_until(lambda: is_listening(port))
        yield


class MqttSubscriber:
    """A context manager that collects the messages of every topic in `messages`."""

    def __init__(self, port, password=None, ca_file=None):
        self.messages = []
        self._port = port
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self.client.on_message = lambda client, userdata, message: self.messages.append(message)
        if password:
            self.client.username_pw_set("edge", password)
        if ca_file:
            self.client.tls_set(ca_file)

    def __enter__(self):
        subscribed = threading.Event()
        self.client.on_subscribe = lambda *arguments: subscribed.set()
        self.client.connect("127.0.0.1", self._port)
        self.client.subscribe("#", 1)
        self.client.loop_start()
        assert subscribed.wait(10)
        return self

    def __exit__(self, *exception_info):
        self.client.disconnect()
        self.client.loop_stop()

    def get_payloads(self, topic):
        return [message.payload for message in self.messages if message.topic == topic]

    def get_events(self, *types):
        """Return the parsed messages of `edge-avd/events` whose `type` is in `types`."""
        return [event for event in map(json.loads, self.get_payloads("edge-avd/events")) if event["type"] in types]


@contextmanager
def serve_webhook(respond=lambda message: (204, {})):
    """Serve a webhook endpoint that verifies signatures with the Standard Webhooks reference library.

    `respond` maps a message to (status, headers). Yields the endpoint's config entry, and the list of the messages
    that got a 2xx status.
    """
    accepted_messages = []

    class WebhookHandler(QuietHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            message = Webhook(WEBHOOK_SECRET).verify(body, dict(self.headers)) | {"id": self.headers["webhook-id"]}
            status, headers = respond(message)
            if status < 300:
                accepted_messages.append(message)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

    with serve_http(WebhookHandler) as host:
        yield {"url": f"http://{host}/hook", "secret": WEBHOOK_SECRET}, accepted_messages
