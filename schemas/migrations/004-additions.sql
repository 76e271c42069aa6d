-- For each of `cpus`, "SOCKET.DIE.CORE.NODE,", or just "," if it was offline.
ALTER TABLE runs ADD COLUMN topology TEXT;
-- Why a run ended, where its ending does not say it all.
ALTER TABLE runs ADD COLUMN reason TEXT;
