export const TOOLS = '';
