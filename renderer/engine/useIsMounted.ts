import { type RefObject, useEffect, useRef } from 'react';

/** Lets asynchronous work check whether the component that started it is still on the screen. */
export function useIsMounted(): RefObject<boolean> {
  const isMounted = useRef(false);
  useEffect(() => {
    isMounted.current = true;
    return () => {
      isMounted.current = false;
    };
  }, []);
  return isMounted;
}
