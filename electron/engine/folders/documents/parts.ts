export function isPackagedDocument(_path: string): boolean {
  return false;
}
export async function droppedParts(_a: string, _b: string): Promise<string[]> {
  return [];
}
