-- A revocation whose entry was lost with the ledger's tail can be made again. The row must then match the new entry.
DROP TRIGGER tokens_only_revoked;
--> statement-breakpoint
CREATE TRIGGER tokens_only_revoked BEFORE UPDATE ON tokens WHEN (OLD.revoke_index IS NOT NULL AND NOT EXISTS (SELECT 1 FROM (SELECT idx, entry FROM ledger WHERE subject = OLD.name AND kind = 'token.revoked' ORDER BY idx LIMIT 1) WHERE idx = NEW.revoke_index AND json_extract(entry, '$.at') = NEW.revoked_at)) OR NEW.log_index IS NOT OLD.log_index OR NEW.name IS NOT OLD.name OR NEW.role IS NOT OLD.role OR NEW.token_hash IS NOT OLD.token_hash OR NEW.created_at IS NOT OLD.created_at OR NEW.expires_at IS NOT OLD.expires_at BEGIN SELECT RAISE(ABORT, 'a token is only revoked, once'); END;
