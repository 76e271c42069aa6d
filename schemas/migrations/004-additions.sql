-- For each of `cpus`, "SOCKET.DIE.CORE.NODE,", or just "," if it was offline.
ALTER TABLE runs ADD COLUMN topology TEXT;
