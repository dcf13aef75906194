import { useLayoutEffect, useRef } from 'preact/hooks';

import type { ToHost, ToWebview } from '../shared/messages.ts';

declare function acquireVsCodeApi(): { postMessage(message: ToHost): void };

let api: ReturnType<typeof acquireVsCodeApi> | undefined;

export function post(message: ToHost): void {
  (api ??= acquireVsCodeApi()).postMessage(message);
}

export function useMessage(listener: (message: ToWebview) => void): void {
  const latest = useRef(listener);
  latest.current = listener;
  useLayoutEffect(() => {
    const hear = ({ data, origin }: MessageEvent<ToWebview>) => origin === window.origin && latest.current(data);
    window.addEventListener('message', hear);
    return () => window.removeEventListener('message', hear);
  }, []);
}
