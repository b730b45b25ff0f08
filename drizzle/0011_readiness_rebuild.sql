CREATE TABLE `readiness_rebuild` (
	`next_index` integer NOT NULL,
	`is_lasting` integer NOT NULL
);
