package tests

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var updateExports = flag.Bool("exports.update", false, "rewrite testdata/exports.txt")

// What is exported stays for good, so a name comes or goes only with an edit of the list.
func TestExportedNames(t *testing.T) {
	const list = "testdata/exports.txt"
	var have []string
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{".git", "internal", "cmd", "tests", "examples", "testdata", "dist"}, entry.Name()) {
			return fs.SkipDir
		}
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err == nil && ast.FileExports(file) {
			for _, name := range exports(file) {
				have = append(have, strings.TrimPrefix(filepath.Dir(path), "../")+": "+name)
			}
		}
		return err
	})
	slices.Sort(have)
	if err == nil && *updateExports {
		err = os.WriteFile(list, []byte(strings.Join(have, "\n")+"\n"), 0o644)
	}
	text, readErr := os.ReadFile(list)
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	promised := strings.Split(strings.TrimSpace(string(text)), "\n")
	for _, line := range promised {
		if !slices.Contains(have, line) {
			t.Errorf("programs rely on this, and it has gone or changed: %s", line)
		}
	}
	for _, line := range have {
		if !slices.Contains(promised, line) {
			t.Errorf("this is newly exported; hide it, or keep it for good with -exports.update: %s", line)
		}
	}
}

func exports(file *ast.File) (names []string) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncDecl:
			owner := ""
			if n.Recv != nil {
				owner = strings.TrimPrefix(types.ExprString(n.Recv.List[0].Type), "*") + "."
			}
			if ast.IsExported(owner + n.Name.Name) {
				names = append(names, owner+n.Name.Name+" "+signature(n.Type))
			}
		case *ast.ValueSpec:
			for _, name := range n.Names {
				names = append(names, name.Name)
			}
		case *ast.TypeSpec:
			names = append(names, members(n)...)
		default:
			return true
		}
		return false
	})
	return names
}

// signature leaves out the parameters' names, which no caller depends on.
func signature(f *ast.FuncType) string {
	for _, list := range []*ast.FieldList{f.Params, f.Results} {
		if list == nil {
			continue
		}
		var bare []*ast.Field
		for _, field := range list.List {
			bare = append(bare, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(1, len(field.Names)))...)
		}
		list.List = bare
	}
	return types.ExprString(f)
}

func members(spec *ast.TypeSpec) []string {
	var fields *ast.FieldList
	switch kind := spec.Type.(type) {
	case *ast.StructType:
		fields = kind.Fields
	case *ast.InterfaceType:
		fields = kind.Methods
	default:
		return []string{spec.Name.Name + " " + types.ExprString(kind)}
	}
	names := []string{spec.Name.Name}
	for _, field := range fields.List {
		if len(field.Names) == 0 {
			names = append(names, spec.Name.Name+" embeds "+types.ExprString(field.Type))
		}
		for _, name := range field.Names {
			names = append(names, spec.Name.Name+"."+name.Name+" "+types.ExprString(field.Type))
		}
	}
	return names
}
