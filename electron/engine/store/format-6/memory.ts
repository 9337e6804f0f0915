export const MEMORY = '';
