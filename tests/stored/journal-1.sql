BEGIN TRANSACTION;
CREATE TABLE calls (id TEXT PRIMARY KEY, key TEXT NOT NULL, run TEXT, summary TEXT NOT NULL,
       backend TEXT NOT NULL, seed INTEGER NOT NULL, created TEXT NOT NULL, device TEXT,
       layouts TEXT NOT NULL, returned INTEGER NOT NULL);
INSERT INTO "calls" VALUES('346038d02b2b43409f38f50d3614513e','6654a272f6d59e0efd7dd53f554ef6ccfcfcd85fc6787a8af437ad542308ce3f','kept','expectation of Z0, 1 parameters','least_busy',2869431739125229449,'2026-12-31T08:39:54+00:00','ibm_small','[[3]]',1);
CREATE TABLE jobs (tag TEXT PRIMARY KEY, call TEXT NOT NULL REFERENCES calls, step INTEGER
       NOT NULL, checksum REAL NOT NULL, device TEXT NOT NULL, shots INTEGER NOT NULL, estimated
       REAL NOT NULL, reserved INTEGER NOT NULL, pubs TEXT NOT NULL, created TEXT NOT NULL, state
       TEXT NOT NULL, job_id TEXT, result TEXT NOT NULL, error TEXT);
INSERT INTO "jobs" VALUES('liegen-07ae4c3cf6c246a2972d','346038d02b2b43409f38f50d3614513e',0,2.57090702573174326064e+02,'ibm_small',512,2.1792,3,'[{"batch": 0, "basis": 0, "runs": [0], "terms": [[[3], 1.0]], "scale": 1.0, "shots": 256, "randomizations": 4, "extrapolation": [1.0], "scale_error": 0.014999999999999984}]','2026-12-31T08:39:54+00:00','done','job0','[{"values": [0.578125], "errors": [0.05099676323885511]}]',NULL);
CREATE INDEX calls_by_key ON calls (key);
CREATE INDEX jobs_by_call ON jobs (call, step);
COMMIT;
PRAGMA user_version = 1;
