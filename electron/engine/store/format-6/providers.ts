export const PROVIDERS = '';
