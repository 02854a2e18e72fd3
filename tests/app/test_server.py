"""Who gets in. Every request here goes to this process's own server."""

import http.client
import re
import socket
from contextlib import closing
from urllib.parse import urlsplit

import psutil
import pytest
from bokeh.util.token import generate_jwt_token, generate_session_id, get_token_payload
from tornado.websocket import websocket_connect

from confevi_app import use_port
from confevi_app.server import workspace as workspaces
from confevi_app.server.downloads import offer
from confevi_app.server.host import host
from confevi_app.server.sockets import bind
from confevi_core.errors import ConfeviError

PAGES = ["", "assets/page.js", "static/js/bokeh.min.js", "picture/", "picture/own/picture.js"]
SOCKETS = ["ws", "picture/ws"]
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
    "Sec-WebSocket-Protocol": "bokeh, none",
}


def get(path, **headers):
    if path.endswith("/ws"):
        headers |= UPGRADE
    with closing(http.client.HTTPConnection("127.0.0.1", host().port())) as connection:
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as response:
            response.body = response.read()
            return response


@pytest.fixture
def token(explorer):
    return urlsplit(explorer.url).query.removeprefix("token=")


def test_it_listens_on_loopback_only(explorer):
    port = urlsplit(explorer.url).port
    listening = [one.laddr for one in psutil.Process().net_connections() if one.status == psutil.CONN_LISTEN]
    assert ("127.0.0.1", port) in listening
    assert {address.ip for address in listening} == {"127.0.0.1"}


@pytest.mark.parametrize("route", PAGES + SOCKETS)
def test_every_route_needs_the_token(token, route):
    assert get(f"/{route}").status == 403
    assert get(f"/{token[::-1]}/{route}").status == 403
    assert get(f"/{token[:-1]}/{route}").status == 403
    assert get(f"/{token}/{route}").status == (101 if route in SOCKETS else 200)


@pytest.mark.parametrize("route", PAGES + SOCKETS)
@pytest.mark.parametrize("origin", ["https://example.org", "http://127.0.0.1:1", "null"])
def test_a_foreign_origin_is_refused_even_with_the_token(token, route, origin):
    response = get(f"/{token}/{route}", Origin=origin)
    assert (response.status, response.body) == (403, b"Requests from other sites are refused.")


def test_the_printed_address_leads_in_and_a_wrong_token_does_not(token):
    assert get(f"/?token={token}").headers["Location"] == f"{token}/"
    refusal = get("/?token=wr%C3%B6ng")
    assert refusal.status == 403
    assert token.encode() not in refusal.body


def test_closing_revokes_the_token(explorer, token):
    explorer.close()
    assert get(f"/{token}/").status == 403


def test_a_ticket_works_once_or_for_one_browser(token):
    workspace = workspaces.find(token)
    once, kept = workspace.issue_ticket(), workspace.issue_ticket()
    assert [get(f"/?ticket={once}").status for _ in range(2)] == [302, 403]
    assert [get(f"/?ticket={kept}&key={key}").status for key in ("a", "b", "", "a")] == [302, 403, 403, 302]


def test_an_unused_ticket_expires(token, monkeypatch):
    ticket = workspaces.find(token).issue_ticket()
    monkeypatch.setattr(workspaces, "TICKET_SECONDS", -1)
    assert get(f"/?ticket={ticket}").status == 403


def test_a_download_needs_the_token_and_is_served_once(token):
    address = offer('é "1".txt', lambda path: path.write_text("fields"))
    assert get(f"/{address}").status == 403
    response = get(f"/{token}/{address}")
    assert response.body == b"fields"
    assert response.headers["Content-Disposition"] == "attachment; filename*=UTF-8''%C3%A9%20%221%22.txt"
    assert get(f"/{token}/{address}").status == 404


def test_the_page_does_not_repeat_the_cookies_of_other_local_servers(token):
    response = get(f"/{token}/", Cookie="jupyter=private")
    session = response.body.decode().partition('"token":"')[2].partition('"')[0]
    assert "private" not in str(get_token_payload(session))


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(ConfeviError, match=f"port {port}: another program is using it"):
            bind(port)


def test_a_notebook_can_choose_its_port(explorer, token):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    use_port(port)
    assert urlsplit(explorer.url).port == port
    assert f'"port": {port}' in explorer.embed("parameters")._repr_mimebundle_()["text/html"]
    assert get(f"/{token}/assets/page.js").status == 200


def test_a_session_that_the_websocket_makes_names_no_other_host(token):
    """As happens when a page loads so slowly that the session which came with it has expired."""

    async def pull():
        address = f"ws://127.0.0.1:{host().port()}/{token}/ws"
        link = await websocket_connect(address, subprotocols=["bokeh", generate_jwt_token(generate_session_id())])
        with closing(link):
            await link.read_message()  # the session is ready
            for part in '{"msgid": "1", "msgtype": "PULL-DOC-REQ"}', "{}", "{}":
                await link.write_message(part)
            while "PULL-DOC-REPLY" not in str(await link.read_message()):
                assert link.close_code is None
            return [await link.read_message() for _ in range(2)][-1]

    sheets = re.findall(r'"url": ?"([^"]*)"', host()._run(pull()))
    assert sheets
    assert not [address for address in sheets if "//" in address]
