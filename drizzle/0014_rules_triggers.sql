-- A restore copies history as it was, broken rules included.
CREATE TRIGGER ledger_rules_3 AFTER INSERT ON ledger WHEN coalesce(json_extract(NEW.entry, '$.rules'), 1) < 3 AND (SELECT json_extract(entry, '$.rules') FROM ledger WHERE idx = NEW.idx - 1) >= 3 AND NOT EXISTS (SELECT 1 FROM restore_marker) BEGIN SELECT RAISE(ABORT, 'the ledger never returns to older rules'); END;
