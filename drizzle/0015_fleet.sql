ALTER TABLE `projects` ADD `max_attempts` integer;--> statement-breakpoint
ALTER TABLE `projects` ADD `leads_only` text;--> statement-breakpoint
ALTER TABLE `tasks` ADD `attempts` integer;--> statement-breakpoint
ALTER TABLE `tasks` ADD `unreviewed_change` text;--> statement-breakpoint
CREATE INDEX `tasks_gate_waits` ON `tasks` (`commit`) WHERE json_extract(waiting, '$.for') = 'gates';--> statement-breakpoint
CREATE INDEX `tasks_unreviewed` ON `tasks` (`log_index`) WHERE unreviewed_change IS NOT NULL;