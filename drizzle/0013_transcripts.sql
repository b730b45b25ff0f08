ALTER TABLE `restore_marker` ADD `events_absent_below` integer;--> statement-breakpoint
ALTER TABLE `tasks` ADD `usage` text;--> statement-breakpoint
CREATE INDEX `ledger_parts` ON `ledger` (`task_id`,entry ->> 'transcript_id',entry ->> 'part') WHERE kind = 'transcript';--> statement-breakpoint
CREATE INDEX `ledger_by_kind` ON `ledger` (`kind`) WHERE kind = 'transcript' OR kind = 'log.restarted';