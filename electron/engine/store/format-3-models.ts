export const MODELS = `
  SELECT 1;
`;
