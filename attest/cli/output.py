"""What every command shares on its way out: exit statuses, and text that stays text."""

from provenance.text import plain as plain

EXIT_STATUS = {"allow": 0, "block": 1, "hold": 3}
FAILED = 2
