export const PLAN = `
  -- Plan first is on, so the gate lets the task's agents only read.
  ALTER TABLE tasks ADD COLUMN planning INTEGER NOT NULL DEFAULT 0;
`;
