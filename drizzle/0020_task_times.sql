ALTER TABLE `tasks` ADD `started_at` text;--> statement-breakpoint
ALTER TABLE `tasks` ADD `finished_at` text;--> statement-breakpoint
CREATE INDEX `tasks_finished` ON `tasks` (`finished_at`) WHERE finished_at IS NOT NULL;--> statement-breakpoint
CREATE INDEX `tasks_project_finished` ON `tasks` (`project_id`,`finished_at`) WHERE finished_at IS NOT NULL;--> statement-breakpoint
CREATE INDEX `tasks_untimed` ON `tasks` (`log_index`) WHERE finished_at IS NULL AND status IN ('DONE', 'CANCELLED');--> statement-breakpoint
CREATE INDEX `tasks_open_usage` ON `tasks` (`log_index`) WHERE usage IS NOT NULL AND status NOT IN ('DONE', 'CANCELLED') AND deleted_at IS NULL;