-- Remote migrations need each trigger on one line, in upper case, with one statement.
CREATE TRIGGER ledger_in_order BEFORE INSERT ON ledger WHEN NEW.idx IS NOT (SELECT coalesce(max(idx) + 1, 0) FROM ledger) BEGIN SELECT RAISE(ABORT, 'the ledger only grows, one index at a time'); END;
--> statement-breakpoint
CREATE TRIGGER ledger_task_in_order BEFORE INSERT ON ledger WHEN NEW.task_id IS NOT NULL AND NEW.task_seq IS NOT (SELECT coalesce(max(task_seq) + 1, 0) FROM ledger WHERE task_id = NEW.task_id) BEGIN SELECT RAISE(ABORT, 'task_seq must be the last plus one'); END;
--> statement-breakpoint
CREATE TRIGGER ledger_no_fork BEFORE INSERT ON ledger WHEN NEW.kind = 'thought' AND json_extract(NEW.entry, '$.prev_hash') IS NOT coalesce((SELECT json_extract(entry, '$.hash') FROM ledger WHERE task_id = NEW.task_id AND kind = 'thought' ORDER BY task_seq DESC LIMIT 1), hex(zeroblob(32))) BEGIN SELECT RAISE(ABORT, 'a thought must link to the last one of its task'); END;
--> statement-breakpoint
CREATE TRIGGER ledger_no_update BEFORE UPDATE ON ledger WHEN NEW.idx IS NOT OLD.idx OR NEW.entry IS NOT OLD.entry OR NEW.mac IS NOT OLD.mac OR NEW.detail IS NOT NULL OR NOT EXISTS (SELECT 1 FROM ledger WHERE redacts = OLD.idx) BEGIN SELECT RAISE(ABORT, 'only a redaction changes a ledger row'); END;
--> statement-breakpoint
CREATE TRIGGER ledger_no_delete BEFORE DELETE ON ledger BEGIN SELECT RAISE(ABORT, 'ledger rows are permanent'); END;
--> statement-breakpoint
CREATE TRIGGER thought_records_no_replace BEFORE INSERT ON thought_records WHEN EXISTS (SELECT 1 FROM thought_records WHERE log_index = NEW.log_index) OR EXISTS (SELECT 1 FROM thought_records WHERE id = NEW.id) BEGIN SELECT RAISE(ABORT, 'thought records cannot be replaced'); END;
--> statement-breakpoint
CREATE TRIGGER thought_records_open_session BEFORE INSERT ON thought_records WHEN NEW.session_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM sessions WHERE id = NEW.session_id AND closed_at IS NULL) BEGIN SELECT RAISE(ABORT, 'a record needs its session to be open'); END;
--> statement-breakpoint
CREATE TRIGGER thought_records_need_entry BEFORE INSERT ON thought_records WHEN NOT EXISTS (SELECT 1 FROM ledger WHERE idx = NEW.log_index) BEGIN SELECT RAISE(ABORT, 'a record needs its ledger entry'); END;
--> statement-breakpoint
CREATE TRIGGER thought_records_no_update BEFORE UPDATE ON thought_records WHEN NEW.log_index IS NOT OLD.log_index OR NEW.id IS NOT OLD.id OR NEW.type IS NOT OLD.type OR NEW.task_id IS NOT OLD.task_id OR NEW.agent_id IS NOT OLD.agent_id OR NEW.actor IS NOT OLD.actor OR NEW.session_id IS NOT OLD.session_id OR NEW.timestamp IS NOT OLD.timestamp OR NEW.prev_hash IS NOT OLD.prev_hash OR NEW.hash IS NOT OLD.hash OR NEW.content IS NOT NULL OR NOT EXISTS (SELECT 1 FROM ledger WHERE redacts = OLD.log_index) BEGIN SELECT RAISE(ABORT, 'only a redaction changes a thought record'); END;
--> statement-breakpoint
CREATE TRIGGER thought_records_no_delete BEFORE DELETE ON thought_records BEGIN SELECT RAISE(ABORT, 'thought records are permanent'); END;
--> statement-breakpoint
CREATE TRIGGER sessions_no_replace BEFORE INSERT ON sessions WHEN EXISTS (SELECT 1 FROM sessions WHERE id = NEW.id OR log_index = NEW.log_index) BEGIN SELECT RAISE(ABORT, 'sessions cannot be replaced'); END;
--> statement-breakpoint
CREATE TRIGGER sessions_stay_closed BEFORE UPDATE ON sessions WHEN OLD.seal_index IS NOT NULL OR NEW.closed_at IS NULL OR NEW.log_index IS NOT OLD.log_index OR NEW.id IS NOT OLD.id OR NEW.task_id IS NOT OLD.task_id OR NEW.actor IS NOT OLD.actor OR NEW.started_at IS NOT OLD.started_at BEGIN SELECT RAISE(ABORT, 'a session is only closed, then sealed'); END;
--> statement-breakpoint
CREATE TRIGGER sessions_no_delete BEFORE DELETE ON sessions BEGIN SELECT RAISE(ABORT, 'sessions are permanent'); END;
--> statement-breakpoint
CREATE TRIGGER tasks_no_delete BEFORE DELETE ON tasks BEGIN SELECT RAISE(ABORT, 'tasks are only marked as deleted'); END;
--> statement-breakpoint
CREATE TRIGGER tokens_only_revoked BEFORE UPDATE ON tokens WHEN OLD.revoke_index IS NOT NULL OR NEW.log_index IS NOT OLD.log_index OR NEW.name IS NOT OLD.name OR NEW.role IS NOT OLD.role OR NEW.token_hash IS NOT OLD.token_hash OR NEW.created_at IS NOT OLD.created_at OR NEW.expires_at IS NOT OLD.expires_at BEGIN SELECT RAISE(ABORT, 'a token is only revoked, once'); END;
--> statement-breakpoint
CREATE TRIGGER tokens_no_delete BEFORE DELETE ON tokens BEGIN SELECT RAISE(ABORT, 'token names are never reused'); END;
