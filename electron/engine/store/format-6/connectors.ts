export const CONNECTORS = '';
