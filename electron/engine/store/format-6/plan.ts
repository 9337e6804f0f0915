export const PLAN = '';
