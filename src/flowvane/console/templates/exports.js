// Saving an incident's exports. A link cannot carry the session key, so the file is fetched first.

import { showToast } from "/live.js";
import { credentials } from "/session.js";

const KEEP_MS = 60000;

export async function download(id, file) {
  const response = await fetch(`/api/incidents/${id}/export/${file}`, { headers: credentials() });
  if (!response.ok) throw new Error((await response.json()).error);
  const link = document.createElement("a");
  link.download = response.headers.get("Content-Disposition").split('"')[1];
  // Without its type, the browser cannot be led to open the file as a page of this site.
  link.href = URL.createObjectURL(new Blob([await response.blob()], { type: "application/octet-stream" }));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_MS);
  showToast(`Exported ${link.download}.`, [response.headers.get("Flowvane-Caveat") ?? ""]);
}
