CREATE TABLE `made_commits` (
	`hash` text NOT NULL,
	`log_index` integer NOT NULL,
	PRIMARY KEY(`hash`, `log_index`)
);
--> statement-breakpoint
ALTER TABLE `projects` ADD `repositories` text;--> statement-breakpoint
CREATE INDEX `ledger_pull_heads` ON `ledger` (entry ->> 'head') WHERE kind = 'pull_request';--> statement-breakpoint
CREATE INDEX `ledger_merge_commits` ON `ledger` (entry ->> '$.merge.commit') WHERE kind = 'pull_request' AND entry ->> 'state' = 'merged';--> statement-breakpoint
CREATE INDEX `ledger_merges` ON `ledger` (`idx`) WHERE kind = 'pull_request' AND entry ->> 'state' = 'merged';