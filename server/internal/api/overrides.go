package api

import (
	"context"
	"encoding/json"

	"github.com/danielgtaylor/huma/v2"

	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/service"
)

func (a *API) overrideRoutes() {
	handle(a, service.SetOverrides, "set-overrides", "PUT /routines/{name}/overrides", "Save overrides",
		func(ctx context.Context, by service.Caller, in *overridesRequest) (savedOverrides, error) {
			o, err := a.service.SetOverrides(ctx, by, in.Name, in.Body.settings(), in.Clear)
			return savedOverrides{true, o}, err
		})
	handle(a, service.SetOverrides, "clear-overrides", "DELETE /routines/{name}/overrides", "Remove all overrides",
		func(ctx context.Context, by service.Caller, in *named) (savedOverrides, error) {
			o, err := a.service.SetOverrides(ctx, by, in.Name, nil, true)
			return savedOverrides{true, o}, err
		})
}

// A setting is an override's value: text, a boolean, or null to remove it.
type setting string

func (s *setting) UnmarshalJSON(data []byte) error {
	if text := string(data); text == "true" || text == "false" {
		*s = setting(text)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

// Schema implements huma.SchemaProvider.
func (setting) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{AnyOf: []*huma.Schema{{Type: huma.TypeString, Nullable: true}, {Type: huma.TypeBoolean}}}
}

type settingMap map[string]setting

func (m settingMap) settings() routines.Settings {
	settings := routines.Settings{}
	for key, value := range m {
		settings[key] = string(value)
	}
	return settings
}

type overridesRequest struct {
	Name  string     `path:"name"`
	Clear bool       `query:"clear" doc:"Remove all of the routine's overrides first."`
	Body  settingMap `minProperties:"1" doc:"Any of autonomy, exec, node, verbose and elevated. Keys that are left out stay as they are."`
}

type savedOverrides struct {
	Saved     bool             `json:"saved"`
	Overrides jobctx.Overrides `json:"overrides"`
}
