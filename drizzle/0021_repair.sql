CREATE TABLE `repair_marker` (
	`id` text PRIMARY KEY NOT NULL,
	`commits` integer DEFAULT 0 NOT NULL,
	`entries` integer DEFAULT 0 NOT NULL,
	`texts` integer DEFAULT 0 NOT NULL,
	`rows` integer DEFAULT 0 NOT NULL,
	`repeated` integer DEFAULT 0 NOT NULL
);
--> statement-breakpoint
CREATE TABLE `repair_removals` (
	`seq` integer PRIMARY KEY NOT NULL,
	`what` text NOT NULL,
	`log_index` integer,
	`stored` text,
	`text` text,
	`mac` text
);
