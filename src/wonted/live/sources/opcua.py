"""Rows read from an OPC UA server, at the rate of each task's lessons. Nothing is written."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from asyncua import Client, ua
from asyncua.crypto import uacrypto
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from cryptography import x509

from wonted.errors import WontedError
from wonted.live.messages import Names, Path
from wonted.live.monitor import Monitor
from wonted.live.sources.connection import Certificates, login, pause_after
from wonted.live.sources.intake import Intake, Message
from wonted.live.streams import Tags
from wonted.phrases import counted, listed
from wonted.reading.options import Reading
from wonted.reading.streamed import needed_columns, time_name
from wonted.reading.time_axis import span_seconds

PASSWORD_VARIABLE = "WONTED_OPCUA_PASSWORD"
DEFAULT_PORT = 4840
ANSWER_SECONDS, WAKE_SECONDS = 10, 0.2
# For a task that was taught without times, and the shortest for any.
USUAL_STEP, SHORTEST_STEP = 1.0, 0.05
# Servers limit the nodes in a request, and the requests under way. These suit a small one.
NODES_AT_ONCE, REQUESTS_AT_ONCE = 100, 8
MOST_BROWSED = 200_000
# These do not pass with time.
REFUSALS = ("BadUser", "BadIdentityToken", "BadSecurity", "BadCertificate")


@dataclass
class _Machine:
    task: str
    step: float
    time_name: str
    nodes: dict[str, ua.NodeId]
    due: float = 0
    """In Unix seconds, a multiple of the step."""


def watch_server(
    url: str,
    monitor: Monitor,
    task: str | None,
    stop: threading.Event,
    warn: Callable[[str], None],
    certificates: Certificates = Certificates(),  # noqa: B008
    nodes: Sequence[str] = (),
) -> None:
    """Until `stop` is set, through any restarts of the server. `nodes` are CHANNEL=NODE."""
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)  # each failure is told once, below
    asyncio.run(_Poller(url, monitor, task, stop, warn, certificates, _mapping(nodes)).run())


class _Poller:
    def __init__(
        self,
        url: str,
        monitor: Monitor,
        task: str | None,
        stop: threading.Event,
        warn: Callable[[str], None],
        certificates: Certificates,
        mapping: Mapping[str, ua.NodeId],
    ) -> None:
        try:
            self._address = address = urlsplit(url)
            host = address.netloc.rpartition("@")[2]
            self._server = host if address.port else f"{host}:{DEFAULT_PORT}"
        except ValueError:
            host = ""
        if not host:
            raise WontedError("Give a server, such as opc.tcp://plc.example:4840")
        self._monitor, self._task, self._stop, self._warn = monitor, task, stop, warn
        self._certificates, self._mapping = certificates, mapping
        self._intake = Intake(monitor, task, warn)
        self._machines: list[_Machine] = []

    async def run(self) -> None:
        failures, said = 0, ""
        while not self._stop.is_set():
            client = await self._client()
            try:
                await client.connect()
                await self._find_machines(client)
                failures, said = 0, ""
                while not self._stop.is_set():
                    await self._read_due(client)
                    await self._wait(min(machine.due for machine in self._machines))
            except WontedError:
                raise
            except Exception as error:  # asyncua raises any kind when a connection breaks
                cause = str(error).rstrip(".") or "it does not answer"
                if not self._machines and _is_refusal(error):
                    raise WontedError(
                        f"The server at {self._server} refused the connection: {cause}. Check the"
                        " login, and whether it needs --cert and --key or must first trust them."
                    ) from error
                if cause != said:
                    self._warn(f"warning: no connection to {self._server}: {cause}. Trying again.")
                said, failures = cause, failures + 1
            finally:
                with suppress(Exception):
                    await client.disconnect()
            await self._wait(time.time() + pause_after(failures))

    async def _client(self) -> Client:
        client = Client(self._address._replace(netloc=self._server).geturl(), ANSWER_SECONDS)
        client.name = client.description = "wonted"
        if credentials := login(self._address, PASSWORD_VARIABLE):
            client.set_user(credentials[0])
            client.set_password(credentials[1])
        if self._certificates != Certificates():
            await _secure(client, self._certificates)
        return client

    async def _wait(self, until: float) -> None:
        while not self._stop.is_set():
            await asyncio.to_thread(self._monitor.catch_up)
            if (seconds := until - time.time()) <= 0:
                return
            await asyncio.sleep(min(seconds, WAKE_SECONDS))

    async def _find_machines(self, client: Client) -> None:
        """With each connection, as a server that restarts may number its nodes anew."""
        detector = self._monitor.detector
        tasks = [self._task] if self._task else detector.tasks()
        tasks = [task for task in tasks if detector.task(task).settings.kind == "series"]
        readings = {task: await asyncio.to_thread(self._monitor.reading, task) for task in tasks}
        given = {task: _mapped(task, reading, self._mapping) for task, reading in readings.items()}
        if strays := [name for name in self._mapping if not _is_used(name, given)]:
            raise WontedError(f"--node names no channel of a watched task: {listed(strays)}.")
        unmapped = any(len(given[t]) < len(needed_columns(r)) for t, r in readings.items())
        variables = await _browse(client) if unmapped else {}
        machines, problems, due = [], [], {each.task: each.due for each in self._machines}
        for task, reading in readings.items():
            try:
                nodes = _matched(task, reading, variables, given[task], alone=len(tasks) == 1)
                await _check_exist(client, given[task])
            except WontedError as error:
                problems.append(str(error))
                continue
            machine = _Machine(task, _step(reading), time_name(reading), nodes, due.get(task, 0))
            machines.append(machine)
            await asyncio.to_thread(self._monitor.expect, task)
        if not machines:  # a server that is starting may not have its nodes yet
            problem = problems[0] if problems else "The store has no task for series."
            raise (ua.UaError if self._machines else WontedError)(problem)
        for problem in problems:
            self._warn(f"warning: {problem}")
        self._machines = machines
        self._warn(f"Watching {counted(len(machines), 'task')} at {self._server}.")

    async def _read_due(self, client: Client) -> None:
        now = time.time()
        due = [machine for machine in self._machines if machine.due <= now]
        values = iter(await _read(client, [n for each in due for n in each.nodes.values()]))
        messages = []
        for machine in due:
            steps = math.floor(now / machine.step)
            # On this computer's clock: a node's own time is that of its last change.
            moment = datetime.fromtimestamp(steps * machine.step).astimezone()
            cells = {name: _cell(next(values)) for name in machine.nodes}
            rows = Tags({machine.time_name: moment, **cells})
            messages.append(Message(f'a row of "{machine.task}"', (machine.task, rows)))
            machine.due = (steps + 1) * machine.step
        await asyncio.to_thread(self._intake.take, messages)


async def _secure(client: Client, certificates: Certificates) -> None:
    if not (certificates.own and certificates.key and certificates.trusted):
        raise WontedError(
            "An encrypted connection needs --cert, --key, and the server's own certificate as --ca."
        )
    try:
        own = await uacrypto.load_certificate(certificates.own)
        names = own.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        client.application_uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
        await client.set_security(
            SecurityPolicyBasic256Sha256,
            str(certificates.own),
            str(certificates.key),
            server_certificate=str(certificates.trusted),
        )
    except (ValueError, TypeError, IndexError, x509.ExtensionNotFound) as error:
        raise WontedError(
            f"The certificates cannot be used: {error}. Give files in .pem or .der, a key without"
            " a passphrase, and a --cert with a URI among its alternative names."
        ) from error


def _is_refusal(error: Exception) -> bool:
    return type(error).__name__.startswith(REFUSALS) or str(error).startswith(
        "No matching endpoint"
    )


def _mapping(nodes: Sequence[str]) -> dict[str, ua.NodeId]:
    mapping = {}
    for text in nodes:
        name, _, node = text.partition("=")
        try:
            mapping[name.strip()] = ua.NodeId.from_string(node.strip())
        except ua.UaError:
            raise WontedError(
                f'--node cannot use "{text}". Give one such as "Flow=ns=2;s=Pump7.FT101".'
            ) from None
    return mapping


def _mapped(task: str, reading: Reading, mapping: Mapping[str, ua.NodeId]) -> dict[str, ua.NodeId]:
    """The nodes that the user gave, as CHANNEL or TASK/CHANNEL."""
    found = {n: mapping.get(f"{task}/{n}", mapping.get(n)) for n in needed_columns(reading)}
    return {name: node for name, node in found.items() if node is not None}


def _is_used(name: str, given: Mapping[str, Mapping[str, ua.NodeId]]) -> bool:
    return any(name in (own, f"{task}/{own}") for task, nodes in given.items() for own in nodes)


async def _check_exist(client: Client, nodes: Mapping[str, ua.NodeId]) -> None:
    for (name, node), value in zip(
        nodes.items(), await _read(client, [*nodes.values()]), strict=True
    ):
        if value.StatusCode.name.startswith(("BadNodeId", "BadAttributeId")):
            raise WontedError(f'The server has no variable {node.to_string()}, for "{name}".')


async def _browse(client: Client) -> dict[ua.NodeId, Path]:
    """Every variable under Objects, but the server's own, with the names that lead to it."""
    level: dict[ua.NodeId, Path] = {ua.NodeId(ua.ObjectIds.ObjectsFolder): ()}
    seen, variables = {*level, ua.NodeId(ua.ObjectIds.Server)}, {}
    while level:
        parents, level = list(level.items()), {}
        for first in range(0, len(parents), REQUESTS_AT_ONCE):
            some = parents[first : first + REQUESTS_AT_ONCE]
            children = await asyncio.gather(
                *(client.get_node(node).get_children_descriptions() for node, _ in some)
            )
            for (_, path), own in zip(some, children, strict=True):
                for child in own:
                    node = ua.NodeId(child.NodeId.Identifier, child.NodeId.NamespaceIndex)
                    if node in seen or child.ReferenceTypeId.Identifier == ua.ObjectIds.HasProperty:
                        continue
                    seen.add(node)
                    level[node] = (*path, child.BrowseName.Name)
                    if child.NodeClass == ua.NodeClass.Variable:
                        variables[node] = level[node]
        if len(seen) > MOST_BROWSED:
            raise WontedError(f"The server has over {MOST_BROWSED:,} nodes. Name each with --node.")
    return variables


def _matched(
    task: str,
    reading: Reading,
    variables: Mapping[ua.NodeId, Path],
    given: Mapping[str, ua.NodeId],
    alone: bool,
) -> dict[str, ua.NodeId]:
    """Each channel's variable of the same name: below the task's name or, if `alone`, anywhere."""
    needed, own = needed_columns(reading), Names([task])
    names, candidates = Names(needed), {name: dict[ua.NodeId, Path]() for name in needed}
    for node, path in variables.items():
        # A historian often names its columns by the node's id.
        if name := names.ending(path) or names.ending((str(node.Identifier),)):
            candidates[name][node] = path
    has_place = any(own.within(path) for found in candidates.values() for path in found.values())
    nodes = dict(given)
    for name in (name for name in needed if name not in given):
        found = candidates[name]
        if has_place or not alone:
            found = {node: path for node, path in found.items() if own.within(path)}
        if len(found) != 1:
            choices = listed(
                f"{'/'.join(p)} ({n.to_string()})" for n, p in candidates[name].items()
            )
            what = f"could be {choices}" if choices else "has no variable of that name"
            raise WontedError(
                f'Channel "{name}" of task "{task}" {what}. Give it with --node "{name}=NODE".'
            )
        [nodes[name]] = found
    return nodes


async def _read(client: Client, nodes: list[ua.NodeId]) -> list[ua.DataValue]:
    values = []
    for first in range(0, len(nodes), NODES_AT_ONCE):
        some = map(client.get_node, nodes[first : first + NODES_AT_ONCE])
        values += await client.read_attributes(some)
    return values


def _cell(value: ua.DataValue) -> Any:
    """None for a value whose quality is not good, or that no table's cell could hold."""
    cell = value.Value and value.Value.Value
    good = value.StatusCode is None or value.StatusCode.is_good()
    return cell if good and isinstance(cell, int | float | str) else None


def _step(reading: Reading) -> float:
    step = reading.source_step if reading.every else reading.step
    if step is None and reading.every:
        step = min(span_seconds(reading.every), USUAL_STEP)
    return max(step or USUAL_STEP, SHORTEST_STEP)
