import { useEffect } from 'react';
import { create } from 'zustand';

/** While a form has set `addFolders`, what is dropped on the window is meant for that form. */
export const useDropTarget = create<{ addFolders: ((paths: string[]) => void) | null }>(() => ({ addFolders: null }));

export function useDroppedFolders(addFolders: (paths: string[]) => void): void {
  useEffect(() => {
    useDropTarget.setState({ addFolders });
    return () => useDropTarget.setState({ addFolders: null });
  }, [addFolders]);
}
