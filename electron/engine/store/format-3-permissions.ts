export const PERMISSIONS = `
  SELECT 1;
`;
