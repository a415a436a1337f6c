"""Telling a tracking server's passing faults, which results wait out, from its lasting ones."""

import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import requests

from smadbench.errors import UserError

_SERVER = "The server at MLFLOW_TRACKING_URI"
_NO_ANSWER = (
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,
)
_BUSY = {408, 429, 500, 502, 503, 504}
_CONNECTION_LOST = (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)
# libpq gives no code for a failed connection, only these words.
_DATABASE_REFUSALS = (
    "authentication failed",
    "no password supplied",
    "pg_hba.conf",
    "does not exist",
    "permission denied",
    "certificate",
)


class ServerFault(UserError):
    """A fault of the tracking server or of the way to it, and not of any one run."""


class ServerUnavailable(ServerFault):
    """The tracking server or its database does not answer, and may do so later."""


class PermissionRefused(ServerFault):
    """The server knows this user, who may not do that."""


@contextmanager
def reporting_faults() -> Iterator[None]:
    """Replaces the libraries' errors, whose own words would show the address and its password."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        if fault := _fault(list(_causes(error))):
            raise fault from None
        raise


def without_passwords(error: BaseException) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", str(error))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _fault(causes: list[BaseException]) -> ServerFault | None:
    for cause in causes:
        if isinstance(cause, requests.exceptions.SSLError):
            return _tls_fault(causes)
        if isinstance(cause, _NO_ANSWER):
            if any(isinstance(other, socket.gaierror) for other in causes):
                return ServerUnavailable(f"{_SERVER} has a host name that cannot be looked up.")
            return ServerUnavailable(f"{_SERVER} does not answer.")
        if type(cause).__module__.startswith("psycopg"):
            return _database_fault(cause)
    return next(filter(None, map(_http_fault, causes)), None)


def _tls_fault(causes: list[BaseException]) -> ServerFault:
    cause = next((one for one in causes if isinstance(one, ssl.SSLError)), causes[-1])
    if isinstance(cause, _CONNECTION_LOST):
        return ServerUnavailable(f"{_SERVER} does not answer.")
    if isinstance(cause, ssl.SSLCertVerificationError):
        reason = cause.verify_message.rstrip(".")
        return ServerFault(
            f"{_SERVER} has a certificate that is not accepted: {reason}. "
            "If your lab signed it, set MLFLOW_TRACKING_SERVER_CERT_PATH to the signer's "
            "certificate. It must be in date, and for the host name that you use."
        )
    return ServerFault(
        f"{_SERVER} does not agree on a secure connection: {without_passwords(cause)}. "
        "Check that it serves https, and any certificate files that MLFLOW_TRACKING_* name."
    )


def _database_fault(cause: BaseException) -> ServerFault | None:
    if type(cause).__name__ != "OperationalError":
        return None
    if any(words in str(cause) for words in _DATABASE_REFUSALS):
        return ServerFault(f"The database at MLFLOW_TRACKING_URI refuses: {str(cause).strip()}")
    return ServerUnavailable(f"{_SERVER} does not answer.")


def _status(cause: BaseException) -> int | None:
    """Of the server's answer. MLflow keeps that of an answer that is not its own only as text."""
    if isinstance(cause, requests.HTTPError) and cause.response is not None:
        return cause.response.status_code
    if type(cause).__name__ == "RestException":
        return int(cause.get_http_status_code())  # type: ignore[attr-defined]
    found = re.match(r"API request to endpoint \S+ failed with error code (\d+)", str(cause))
    return int(found[1]) if found else None


def _http_fault(cause: BaseException) -> ServerFault | None:
    if (status := _status(cause)) in _BUSY or isinstance(cause, requests.exceptions.RetryError):
        return ServerUnavailable(f"{_SERVER} is busy or failing, and its log may say why.")
    if status == 413:
        return ServerFault(f"{_SERVER} refuses a file as too large. Raise its proxy's limit.")
    if status == 401:
        return ServerFault(
            f"{_SERVER} does not accept your sign-in. Set MLFLOW_TRACKING_USERNAME and "
            "MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
        )
    if status == 403 and "Invalid Host header" in str(cause):
        return ServerFault(f"{_SERVER} refuses that host name. Add it to its --allowed-hosts.")
    if status == 403:
        return PermissionRefused(
            f"{_SERVER} refuses permission. Reading a run takes READ on its experiment, and "
            "changing one takes EDIT, which the experiment's owner can give you."
        )
    return None
