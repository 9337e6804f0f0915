export const COST = '';
