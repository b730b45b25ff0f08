ALTER TABLE `tokens` ADD `holder` text;--> statement-breakpoint
ALTER TABLE `tokens` ADD `owner` text;--> statement-breakpoint
ALTER TABLE `tokens` ADD `issuer` text;--> statement-breakpoint
ALTER TABLE `tokens` ADD `subject_hash` text;--> statement-breakpoint
ALTER TABLE `tokens` ADD `invited_at` text;--> statement-breakpoint
ALTER TABLE `tokens` ADD `renewed_at` text;--> statement-breakpoint
CREATE INDEX `tokens_issuer` ON `tokens` (`issuer`,`holder`) WHERE issuer IS NOT NULL;--> statement-breakpoint
CREATE INDEX `tokens_subject` ON `tokens` (`subject_hash`) WHERE subject_hash IS NOT NULL;