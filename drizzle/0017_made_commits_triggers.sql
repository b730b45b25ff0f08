CREATE TRIGGER ledger_list_commits AFTER INSERT ON ledger WHEN NEW.kind = 'transcript' BEGIN INSERT OR IGNORE INTO made_commits SELECT value, NEW.idx FROM json_each(NEW.entry, '$.commits'); END;
