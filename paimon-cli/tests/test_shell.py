"""The shell of `paimon sql`, on a pseudo-terminal."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios

import pytest
from command_support import COMMAND, wait_for

PROMPT = "paimon> "
UP = "\x1b[A"
ENDLESS = "INSERT INTO orders SELECT value, 'x' FROM range(1000000000000);\r"


class Terminal:
    def __init__(self, paimon):
        self.keyboard, screen = pty.openpty()
        fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 200, 0, 0))
        self.process = subprocess.Popen(
            [COMMAND, "sql"],
            cwd=paimon.folder,
            env=paimon.environment | {"TERM": "xterm"},
            stdin=screen,
            stdout=screen,
            stderr=screen,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),  # noqa: PLW1509
        )
        os.close(screen)
        self.unread = b""
        self.until(PROMPT)

    def until(self, text):
        def has_come():
            if select.select([self.keyboard], [], [], 0)[0]:
                self.unread += os.read(self.keyboard, 65536)
            return text.encode() in self.unread

        wait_for(has_come)
        shown, _, self.unread = self.unread.partition(text.encode())
        return shown.decode()

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def answer(self, keys, last="Time: "):
        self.type(keys)
        return self.until(last) + self.until(PROMPT)

    def leave(self):
        self.type("\x04")
        assert self.process.wait(60) == 0


@pytest.fixture
def terminal(paimon):
    paimon.rows(
        "CREATE TABLE orders (id BIGINT PRIMARY KEY NOT ENFORCED, customer STRING);"
        "INSERT INTO orders VALUES (1, 'Ada')"
    )
    terminal = Terminal(paimon)
    yield terminal
    terminal.process.kill()


def test_a_statement_takes_several_lines_and_an_error_does_not_end_the_shell(terminal):
    assert "did you mean `orders`" in terminal.answer("SELECT * FROM order;\r", "error")
    assert "| a; " in terminal.answer("SELECT 'a;\rb' AS s\rFROM orders;\r")
    terminal.leave()


def test_tab_completes_keywords_tables_and_columns(terminal):
    assert "| Ada " in terminal.answer("sele\t * FROM ord\t WHERE custo\t = 'Ada';\r")


def test_the_history_outlasts_the_shell_and_holds_no_secret(paimon, terminal):
    terminal.answer("SELECT 40 + 2 AS n;\r")
    terminal.answer(
        "CREATE CATALOG c WITH ('warehouse' = 'w', 's3.secret-key' = 'hunter2hunter2');\r"
    )
    terminal.leave()
    assert "hunter2" not in (paimon.folder / ".paimon_history").read_text()
    again = Terminal(paimon)
    assert "| 42 " in again.answer(UP + "\r")
    again.leave()


def test_ctrl_c_cancels_a_write_and_leaves_the_table_as_it_was(paimon, terminal):
    terminal.type(ENDLESS)
    terminal.until("Running")
    assert "nothing was committed" in terminal.answer("\x03", "error")
    assert "| Ada " in terminal.answer("SELECT * FROM orders;\r")
    assert paimon.snapshots("orders") == 1
