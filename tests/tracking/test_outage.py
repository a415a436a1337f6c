"""Faults that a real MLflow server cannot be made to have, from stand-ins on loopback."""

import socket
from http.server import BaseHTTPRequestHandler

import psycopg2
import pytest

from smadbench.tracking.outage import ServerFault, ServerUnavailable, reporting_faults
from smadbench.tracking.tracker import Tracker


@pytest.fixture
def fault_at(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")

    def ask(address):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address.replace("://", "://me:secret@"))
        with pytest.raises(ServerFault) as caught:
            Tracker().use_protocol("study")
        assert "secret" not in str(caught.value)
        return isinstance(caught.value, ServerUnavailable), str(caught.value)

    return ask


@pytest.fixture
def answering(listen):
    """A server's host and port. It sends those bytes to whoever connects, and hangs up."""

    def start(reply):
        class Handler(BaseHTTPRequestHandler):
            def handle(self):
                self.request.recv(2**16)
                self.request.sendall(reply)
                self.request.shutdown(socket.SHUT_WR)
                self.rfile.read()

        return listen(Handler)

    return start


@pytest.mark.parametrize(
    ("scheme", "reply", "passes", "words"),
    [
        ("http", b"", True, "does not answer"),
        ("https", b"", True, "does not answer"),
        ("http", b"HTTP/1.0 503 Restarting\r\n\r\n", True, "busy or failing"),
        ("http", b"HTTP/1.0 502 Bad gateway\r\n\r\n<html>", True, "busy or failing"),
        ("http", b'HTTP/1.0 503 \r\n\r\n{"error_code": "TEMPORARILY_UNAVAILABLE"}', True, "busy"),
        ("http", b"HTTP/1.0 413 Too large\r\n\r\n", False, "proxy's limit"),
        ("https", b"HTTP/1.0 400 Not TLS\r\n\r\n", False, "serves https"),
        ("http", b"HTTP/1.0 403 No\r\n\r\nInvalid Host header", False, "--allowed-hosts"),
    ],
)
def test_only_passing_faults_are_waited_out(fault_at, answering, scheme, reply, passes, words):
    is_passing, message = fault_at(f"{scheme}://{answering(reply)}")
    assert (is_passing, words in message) == (passes, True), message


def test_an_unknown_host_is_named_and_waited_for(fault_at, monkeypatch):
    """A stopped container has no name, and nor has a lab's server from outside its network."""

    def unknown(*_):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    is_passing, message = fault_at("http://localhost:1")
    assert (is_passing, "cannot be looked up" in message) == (True, True)


@pytest.mark.parametrize(
    ("words", "passes"),
    [
        ("Connection refused", True),
        ("FATAL:  the database system is starting up", True),
        ('FATAL:  password authentication failed for user "mlflow"', False),
        ('FATAL:  database "mlfow" does not exist', False),
    ],
)
def test_a_database_that_refuses_is_not_waited_for(words, passes):
    with pytest.raises(ServerFault) as caught, reporting_faults():
        raise psycopg2.OperationalError(words)
    assert isinstance(caught.value, ServerUnavailable) == passes
