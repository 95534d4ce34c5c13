"""Messages from an MQTT topic. The broker is told of each only once it is in the store."""

import json
import re
import secrets
import ssl
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from wonted.errors import WontedError
from wonted.live.monitor import Monitor
from wonted.live.sources.connection import Certificates, login, pause_after
from wonted.live.sources.intake import Intake, Message
from wonted.store.run_state import SourceState

PASSWORD_VARIABLE = "WONTED_MQTT_PASSWORD"
PORTS = {"mqtt": 1883, "mqtts": 8883}
KEEPALIVE_SECONDS = 30
# Messages are committed together: those of this long, or until the broker is likely to be waiting,
# as Mosquitto does once this many are not acknowledged.
BATCH_SECONDS, IN_FLIGHT, MOST_IN_A_BATCH = 0.1, 20, 500
# A kill can lose the acknowledgements of the last two batches.
KEPT_RECEIPTS = 2 * MOST_IN_A_BATCH
# A wildcard takes a whole level, and # only the last.
FILTER = re.compile(r"((\+|[^/+#]*)/)*(\+|#|[^/+#]*)")


def watcher_name(url: str, task: str | None, client_id: str | None = None) -> str:
    """What tells one watcher from another in a store. The broker is left out, as it may move."""
    return f"mqtt {client_id}" if client_id else f"mqtt {_address(url)[1]} {task or ''}"


def watch_topic(
    url: str,
    monitor: Monitor,
    task: str | None,
    stop: threading.Event,
    warn: Callable[[str], None],
    certificates: Certificates = Certificates(),  # noqa: B008
    client_id: str | None = None,
) -> None:
    """Until `stop` is set, through any restarts of the broker."""
    state = SourceState(monitor.detector.store, watcher_name(url, task, client_id))
    subscriber = _Subscriber(url, certificates, client_id or _kept_id(state), state, warn)
    intake = Intake(monitor, task, warn, shared=bool(set(subscriber.topic) & set("+#")))
    try:
        while not stop.is_set():
            if batch := subscriber.receive(stop):
                fresh = [message for message in batch if subscriber.is_new(message)]
                intake.take(list(map(_message, fresh)), also=subscriber.keep_receipts)
                subscriber.acknowledge(batch)
            monitor.catch_up()
    finally:
        subscriber.disconnect()


class _Subscriber:
    """It has no thread, so a message is only ever acknowledged on the connection that gave it."""

    def __init__(
        self,
        url: str,
        certificates: Certificates,
        client_id: str,
        state: SourceState,
        warn: Callable[[str], None],
    ) -> None:
        address, self.topic = _address(url)
        self._host, self._port = address.hostname or "", address.port or PORTS[address.scheme]
        self._broker, self._secure = f"{self._host}:{self._port}", address.scheme == "mqtts"
        self._state, self._warn, self._id = state, warn, client_id
        self._receipts: dict[int, int] = dict(json.loads(state.get("receipts") or "[]"))
        """The checksum of each recent message, by its packet's number."""
        self._batch: list[MQTTMessage] = []
        self._connected = self._accepted = self._ever_accepted = False
        self._failures, self._retry_at, self._said, self._logged = 0, 0.0, "", ""

        client = Client(
            CallbackAPIVersion.VERSION2, client_id, clean_session=False, manual_ack=True
        )
        if credentials := login(address, PASSWORD_VARIABLE):
            client.username_pw_set(*credentials)
        if self._secure:
            client.tls_set_context(_tls(certificates))
        elif certificates != Certificates():
            raise WontedError("Certificates need an address that starts with mqtts://.")
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message = lambda _, __, message: self._batch.append(message)
        self._client = client

    def receive(self, stop: threading.Event) -> list[MQTTMessage]:
        """The next batch, which may be empty. It returns within a moment."""
        if not self._connected and not self._connect(stop):
            return []
        self._batch, until = [], time.monotonic() + BATCH_SECONDS
        while len(self._batch) < MOST_IN_A_BATCH:
            before = len(self._batch)
            patience = max(until - time.monotonic(), 0) if before < IN_FLIGHT else 0
            if self._client.loop(patience) != MQTTErrorCode.MQTT_ERR_SUCCESS:
                self._lost(self._cause_of_loss())
                break
            if not patience and len(self._batch) == before:
                break
        return self._batch

    def is_new(self, message: MQTTMessage) -> bool:
        """False for one that is in the store, and whose acknowledgement was lost."""
        if not message.qos:
            return True
        checksum = zlib.crc32(message.payload, zlib.crc32(_topic(message).encode()))
        known = self._receipts.pop(message.mid, None) == checksum
        self._receipts[message.mid] = checksum
        return not (known and message.dup)

    def keep_receipts(self) -> None:
        latest = list(islice(reversed(self._receipts.items()), KEPT_RECEIPTS))[::-1]
        self._receipts = dict(latest)
        self._state.put("receipts", json.dumps(latest))

    def acknowledge(self, batch: list[MQTTMessage]) -> None:
        for message in batch:
            if self._connected and self._client.ack(message.mid, message.qos):
                self._lost(self._cause_of_loss())

    def disconnect(self) -> None:
        if self._connected:
            self._client.disconnect()

    def _connect(self, stop: threading.Event) -> bool:
        if (wait := self._retry_at - time.monotonic()) > 0:
            stop.wait(min(wait, BATCH_SECONDS))
            return False
        self._accepted, self._logged = False, ""
        self._client.on_log = self._on_log
        try:
            self._client.connect(self._host, self._port, KEEPALIVE_SECONDS)
        except ssl.SSLCertVerificationError as error:
            self._lost(
                f"its certificate is not trusted ({error.verify_message.rstrip('.')})."
                " Give its authority with --ca, and the host's name as the certificate has it",
                lasting=True,
            )
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            in_handshake = isinstance(error, ssl.SSLError | ConnectionResetError)
            self._lost(f"{cause}. {self._advice()}" if in_handshake else cause)
        else:
            self._connected = True
        return self._connected

    def _cause_of_loss(self) -> str:
        if self._accepted:
            return f"it closed the connection, as it does if another client is called {self._id}"
        return f"{self._logged or 'it closed the connection unanswered'}. {self._advice()}"

    def _advice(self) -> str:
        if self._secure:
            return "Check that this port takes TLS, and whether it needs --cert and --key"
        return "If this port takes TLS, use mqtts://"

    def _lost(self, cause: str, lasting: bool = False) -> None:
        """A `lasting` cause at the start is a mistake in the command, so it ends the watch."""
        if lasting and not self._ever_accepted:
            raise WontedError(f"There is no connection to {self._broker}: {cause}.")
        if cause != self._said:
            self._warn(f"warning: no connection to {self._broker}: {cause}. Trying again.")
        self._retry_at = time.monotonic() + pause_after(self._failures + 1)
        self._connected, self._said, self._failures = False, cause, self._failures + 1

    def _on_log(self, _: Client, __: Any, ___: int, text: str) -> None:
        """Paho tells why a read failed only to its log."""
        if text.startswith("failed to receive on socket: "):
            self._logged = text.partition(": ")[2]

    def _on_connect(
        self, client: Client, _: Any, flags: ConnectFlags, reason: Any, __: Any
    ) -> None:
        if reason == "Server unavailable":
            self._logged = "it is not available"
        elif reason.is_failure:
            raise WontedError(
                f"The broker at {self._broker} refused the connection: {reason}. Check the login."
            )
        else:
            self._accepted, client.on_log = True, None
            if not flags.session_present:
                if self._receipts:
                    self._warn("warning: the broker has forgotten this watcher and its messages.")
                self._receipts.clear()
            client.subscribe(self.topic, qos=1)

    def _on_subscribe(self, _: Client, __: Any, ___: int, reasons: Any, ____: Any) -> None:
        if reasons[0].is_failure:
            raise WontedError(
                f"The broker at {self._broker} refused the topic {self.topic}: {reasons[0]}."
                " Check the login's rights."
            )
        self._ever_accepted, self._failures, self._said = True, 0, ""
        self._warn(f"Watching {self.topic} at {self._broker}, as {self._id}.")


def _address(url: str) -> tuple[SplitResult, str]:
    with suppress(ValueError):
        parts = urlsplit(url, allow_fragments=False)
        topic = unquote(parts.path[1:])
        if parts.hostname and parts.port != 0 and topic and FILTER.fullmatch(topic):
            return parts, topic
    raise WontedError("Give a broker and a topic, such as mqtt://localhost:1883/plant/+")


def _kept_id(state: SourceState) -> str:
    """The broker keeps messages under this name. Any broker takes 23 letters and digits."""
    with state.store.transaction(write=True):
        if (name := state.get("client id")) is None:
            state.put("client id", name := f"wonted{secrets.token_hex(8)}")
    return name


def _tls(certificates: Certificates) -> ssl.SSLContext:
    file = certificates.trusted
    try:
        context = ssl.create_default_context(cafile=file)
        if file:  # A plant's own authority, as `openssl req` makes it, states no key usage.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if file := certificates.own:
            context.load_cert_chain(file, certificates.key, password="")
    except OSError as error:
        raise WontedError(
            f"{file} cannot be used ({error.strerror}). Give certificates in PEM, and with --cert"
            " its key, which must have no passphrase."
        ) from error
    return context


def _topic(message: MQTTMessage) -> str:
    try:
        return message.topic
    except UnicodeDecodeError:
        return ""


def _message(message: MQTTMessage) -> Message:
    topic = _topic(message)
    return Message(f"a message on {topic}", bytes(message.payload), topic, old=message.retain)
