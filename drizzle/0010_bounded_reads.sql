CREATE TABLE `ci_shortlists` (
	`commit` text PRIMARY KEY NOT NULL,
	`last_index` integer NOT NULL,
	`indexes` text NOT NULL,
	`left_out` text NOT NULL,
	`mac` text NOT NULL
);
--> statement-breakpoint
CREATE INDEX `ledger_commits_of_task` ON `ledger` (`task_id`,`task_commit`) WHERE task_commit IS NOT NULL;--> statement-breakpoint
CREATE INDEX `ledger_results` ON `ledger` (entry ->> 'result_id') WHERE kind = 'ci';--> statement-breakpoint
CREATE INDEX `thought_records_type` ON `thought_records` (`type`);--> statement-breakpoint
CREATE INDEX `thought_records_actor` ON `thought_records` (`actor`) WHERE agent_id <> actor;--> statement-breakpoint
CREATE INDEX `thought_records_author` ON `thought_records` (`task_id`,`actor`);