"""A trial in which everything goes wrong, to show that each check can fail."""

import sqlite3
from contextlib import closing

from kills import Kill
from playbook import MAIN
from trial import Trial

DAMAGE = """
    DROP TRIGGER IF EXISTS entries_never_change;
    DELETE FROM checkpoints;
    UPDATE entries SET record = json_set(record, '$.todos', json('[]'))
        WHERE json_extract(record, '$.kind') = 'todos';
    UPDATE entries SET record = json_set(record, '$.call_id', 'another')
        WHERE json_extract(record, '$.kind') = 'tool_result' AND json_extract(record, '$.name') = 'todowrite';
    UPDATE entries SET record = json_set(record, '$.goal.iterations', 1000)
        WHERE rowid = (SELECT min(rowid) FROM entries WHERE json_extract(record, '$.kind') = 'goal');
    UPDATE entries SET record = json_set(record, '$.goal.tokens_used', 1000000)
        WHERE rowid = (SELECT max(rowid) FROM entries WHERE json_extract(record, '$.kind') = 'goal');
"""


class SabotagedTrial(Trial):
    def run(self, kills: list[Kill]) -> int:
        self.window *= 10
        self.objective = self.objective[:-1]
        (self.project / "AGENTS.md").write_text("Other rules.\n")
        self.provider.playbook.final_status = "blocked"
        exit_code = super().run(kills)
        for ledger in self.project.glob("ledger/*"):
            ledger.write_text(ledger.read_text() * 2 if ledger.name == MAIN else "")
        return exit_code

    def after_kill(self) -> None:
        super().after_kill()
        with closing(sqlite3.connect(self.home / ".prill/prill.db")) as database:
            database.executescript(DAMAGE)
