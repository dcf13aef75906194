import * as vscode from 'vscode';

/** The files with changes that only the editor has. Tabs add notebooks and custom editors to the text documents. */
export function unsavedPaths(): string[] {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs).filter((tab) => tab.isDirty);
  const uris = [
    ...vscode.workspace.textDocuments.filter((document) => document.isDirty).map((document) => document.uri),
    ...tabs.flatMap(({ input }) =>
      input instanceof vscode.TabInputText ||
      input instanceof vscode.TabInputNotebook ||
      input instanceof vscode.TabInputCustom
        ? [input.uri]
        : [],
    ),
  ];
  return [...new Set(uris.filter((uri) => uri.scheme === 'file').map((uri) => uri.fsPath))].sort();
}

export function onUnsavedChange(listener: () => void): vscode.Disposable {
  let known = unsavedPaths().join('\0');
  const compare = () => {
    const before = known;
    known = unsavedPaths().join('\0');
    if (known !== before) listener();
  };
  return vscode.Disposable.from(
    vscode.workspace.onDidChangeTextDocument(compare),
    vscode.workspace.onDidSaveTextDocument(compare),
    vscode.workspace.onDidOpenTextDocument(compare),
    vscode.workspace.onDidCloseTextDocument(compare),
    vscode.window.tabGroups.onDidChangeTabs(compare),
  );
}
