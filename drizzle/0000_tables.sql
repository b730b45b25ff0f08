CREATE TABLE `idempotency_keys` (
	`actor` text NOT NULL,
	`key` text NOT NULL,
	`digest` text NOT NULL,
	`log_index` integer,
	PRIMARY KEY(`actor`, `key`)
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `ledger` (
	`idx` integer PRIMARY KEY NOT NULL,
	`entry` text NOT NULL,
	`mac` text NOT NULL,
	`detail` text,
	`kind` text GENERATED ALWAYS AS (json_extract(entry, '$.kind')) VIRTUAL,
	`task_id` text GENERATED ALWAYS AS (json_extract(entry, '$.task_id')) VIRTUAL,
	`task_seq` integer GENERATED ALWAYS AS (json_extract(entry, '$.task_seq')) VIRTUAL,
	`subject` text GENERATED ALWAYS AS (iif(task_id IS NULL, coalesce(json_extract(entry, '$.commit'), json_extract(entry, '$.session_id'), json_extract(entry, '$.name')), NULL)) VIRTUAL,
	`redacts` integer GENERATED ALWAYS AS (iif(kind = 'redaction', json_extract(entry, '$.index'), NULL)) VIRTUAL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `ledger_task` ON `ledger` (`task_id`,`task_seq`) WHERE task_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX `ledger_task_changes` ON `ledger` (`task_id`) WHERE task_id IS NOT NULL AND kind <> 'thought';--> statement-breakpoint
CREATE INDEX `ledger_subject` ON `ledger` (`subject`) WHERE subject IS NOT NULL;--> statement-breakpoint
CREATE INDEX `ledger_redacts` ON `ledger` (`redacts`) WHERE redacts IS NOT NULL;--> statement-breakpoint
CREATE TABLE `sessions` (
	`log_index` integer PRIMARY KEY NOT NULL,
	`id` text NOT NULL,
	`task_id` text,
	`actor` text NOT NULL,
	`started_at` text NOT NULL,
	`closed_at` text,
	`seal_index` integer,
	`root` text,
	`record_count` integer,
	`finalized_at` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `sessions_id_unique` ON `sessions` (`id`);--> statement-breakpoint
CREATE INDEX `sessions_unsealed` ON `sessions` (`closed_at`) WHERE closed_at IS NOT NULL AND seal_index IS NULL;--> statement-breakpoint
CREATE TABLE `stale_reads` (
	`found` integer,
	CONSTRAINT "stale_read" CHECK(0)
);
--> statement-breakpoint
CREATE TABLE `tasks` (
	`log_index` integer PRIMARY KEY NOT NULL,
	`id` text NOT NULL,
	`project_id` text,
	`title` text NOT NULL,
	`description` text,
	`status` text NOT NULL,
	`priority` text,
	`assignee` text,
	`depends_on` text NOT NULL,
	`gates` text NOT NULL,
	`commit` text,
	`approvals` text NOT NULL,
	`claim_id` text,
	`claim_actor` text,
	`claim_agent_id` text,
	`claim_expires_at` text,
	`created_at` text NOT NULL,
	`updated_at` text NOT NULL,
	`deleted_at` text,
	`task_seq` integer NOT NULL,
	`title_seq` integer NOT NULL,
	`description_seq` integer,
	`rework_seq` integer,
	`priority_rank` integer GENERATED ALWAYS AS (iif(lower(trim(priority)) IN ('critical', 'p0'), 0, iif(lower(trim(priority)) IN ('high', 'p1'), 1, iif(lower(trim(priority)) IN ('medium', 'p2'), 2, iif(lower(trim(priority)) IN ('low', 'p3'), 3, 4))))) VIRTUAL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `tasks_id_unique` ON `tasks` (`id`);--> statement-breakpoint
CREATE INDEX `tasks_project` ON `tasks` (`project_id`) WHERE project_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX `tasks_status` ON `tasks` (`status`);--> statement-breakpoint
CREATE INDEX `tasks_assignee` ON `tasks` (`assignee`) WHERE assignee IS NOT NULL;--> statement-breakpoint
CREATE INDEX `tasks_claim` ON `tasks` (`claim_id`) WHERE claim_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX `tasks_backlog` ON `tasks` (`priority_rank`) WHERE status NOT IN ('DONE', 'CANCELLED') AND deleted_at IS NULL;--> statement-breakpoint
CREATE INDEX `tasks_project_backlog` ON `tasks` (`project_id`,`priority_rank`) WHERE status NOT IN ('DONE', 'CANCELLED') AND deleted_at IS NULL;--> statement-breakpoint
CREATE TABLE `thought_records` (
	`log_index` integer PRIMARY KEY NOT NULL,
	`id` text NOT NULL,
	`type` text NOT NULL,
	`task_id` text NOT NULL,
	`agent_id` text NOT NULL,
	`actor` text NOT NULL,
	`session_id` text,
	`timestamp` text NOT NULL,
	`prev_hash` text NOT NULL,
	`hash` text NOT NULL,
	`content` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `thought_records_id_unique` ON `thought_records` (`id`);--> statement-breakpoint
CREATE INDEX `thought_records_task` ON `thought_records` (`task_id`);--> statement-breakpoint
CREATE INDEX `thought_records_agent` ON `thought_records` (`agent_id`);--> statement-breakpoint
CREATE INDEX `thought_records_session` ON `thought_records` (`session_id`) WHERE session_id IS NOT NULL;--> statement-breakpoint
CREATE TABLE `tokens` (
	`log_index` integer PRIMARY KEY NOT NULL,
	`name` text NOT NULL,
	`role` text NOT NULL,
	`token_hash` text NOT NULL,
	`created_at` text NOT NULL,
	`expires_at` text,
	`revoke_index` integer,
	`revoked_at` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `tokens_name_unique` ON `tokens` (`name`);--> statement-breakpoint
CREATE UNIQUE INDEX `tokens_token_hash_unique` ON `tokens` (`token_hash`);