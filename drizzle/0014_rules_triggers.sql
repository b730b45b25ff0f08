-- The same guard for every set of rules. A restore copies history as it was, broken rules included.
DROP TRIGGER ledger_rules_2;
--> statement-breakpoint
CREATE TRIGGER ledger_rules_only_rise AFTER INSERT ON ledger WHEN coalesce(json_extract(NEW.entry, '$.rules'), 1) < (SELECT json_extract(entry, '$.rules') FROM ledger WHERE idx = NEW.idx - 1) AND NOT EXISTS (SELECT 1 FROM restore_marker) BEGIN SELECT RAISE(ABORT, 'the ledger never returns to older rules'); END;
