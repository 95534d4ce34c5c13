"""JSON messages from an MQTT topic."""

import os
import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from wonted.errors import WontedError
from wonted.live.monitor import Monitor
from wonted.live.rows import ROWS, parse
from wonted.live.sources.inbox import Inbox, Message
from wonted.store.codec import digest_of

PASSWORD_VARIABLE = "WONTED_MQTT_PASSWORD"
PORTS = {"mqtt": 1883, "mqtts": 8883}
LONGEST_PAUSE_SECONDS = 10
# A wildcard takes a whole level, and # only the last.
FILTER = re.compile(r"((\+|[^/+#]*)/)*(\+|#|[^/+#]*)")


def watch_topic(
    url: str,
    monitor: Monitor,
    task: str | None,
    stop: threading.Event,
    warn: Callable[[str], None],
) -> None:
    """Until `stop` is set, through any restarts of the broker."""
    host, port, topic = _address(url)
    inbox, client = Inbox(monitor, task, warn), _client(url, monitor)
    broker, refusals = f"{host}:{port}", []

    def refused(what: str, reason: Any) -> None:
        refusals.append(f"The broker at {broker} refused {what}: {reason}. Check the login.")
        stop.set()

    def connected(_: Client, __: Any, ___: Any, reason: Any, ____: Any) -> None:
        if not reason.is_failure:
            client.subscribe(topic, qos=1)
        elif reason != "Server unavailable":
            refused("the connection", reason)

    def subscribed(_: Client, __: Any, ___: int, reasons: Any, ____: Any) -> None:
        if reasons[0].is_failure:
            refused(f"the topic {topic}", reasons[0])
        else:
            warn(f"Watching {topic} at {broker}.")

    def received(_: Client, __: Any, message: MQTTMessage) -> None:
        if not message.retain:  # a retained one is old, and comes again with each connection
            inbox.put(_message(message))

    def lost(*_: Any) -> None:
        if not stop.is_set():
            warn(f"warning: no connection to {broker}. Trying again.")

    client.on_connect, client.on_subscribe, client.on_message = connected, subscribed, received
    client.on_disconnect = client.on_connect_fail = lost
    client.connect_async(host, port)
    client.loop_start()
    try:
        inbox.run(stop)
    finally:
        client.disconnect()
    inbox.run(stop)  # what arrived meanwhile
    client.loop_stop()
    if refusals:
        raise WontedError(refusals[0])


def _address(url: str) -> tuple[str, int, str]:
    with suppress(ValueError):
        parts = urlsplit(url, allow_fragments=False)
        if parts.hostname and (topic := unquote(parts.path[1:])) and FILTER.fullmatch(topic):
            return parts.hostname, parts.port or PORTS[parts.scheme], topic
    raise WontedError("Give a broker and a topic, such as mqtt://localhost:1883/plant/+")


def _client(url: str, monitor: Monitor) -> Client:
    """Under a lasting name, so that the broker keeps messages for it while it restarts."""
    parts = urlsplit(url, allow_fragments=False)
    name = digest_of(
        ascii((socket.gethostname(), monitor.detector.store.path, parts.path)).encode()
    )
    client = Client(CallbackAPIVersion.VERSION2, f"wonted{name[:16]}", clean_session=False)
    client.reconnect_delay_set(1, LONGEST_PAUSE_SECONDS)
    if parts.username:
        password = os.environ.get(PASSWORD_VARIABLE, unquote(parts.password or ""))
        client.username_pw_set(unquote(parts.username), password)
    if parts.scheme == "mqtts":
        client.tls_set()
    return client


def _message(message: MQTTMessage) -> Message:
    origin = f"a message on {message.topic}"
    try:
        return Message(origin, parse(ROWS, message.payload), message.topic.rpartition("/")[2])
    except WontedError as error:
        return Message(origin, error)
